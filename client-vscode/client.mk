NPM := npm --prefix client-vscode

.PHONY: vsix lint-client e2e-editors

vsix: venv client-vscode/node_modules/.package-lock.json
	rm -rf client-vscode/dist
	$(BIN)/python -m build --wheel --outdir client-vscode/dist . >/dev/null
	$(NPM) run --silent package

lint-client: client-vscode/node_modules/.package-lock.json
	$(NPM) run --silent lint

e2e-editors: vsix
	tests/e2e/install.sh editors
	$(BIN)/pytest -q tests/e2e/test_neovim.py
	$(NPM) run --silent e2e

client-vscode/node_modules/.package-lock.json: client-vscode/package-lock.json
	$(NPM) ci --no-audit --no-fund
