NPM := npm --prefix client-vscode

.PHONY: vsix lint-client test-client e2e-editors

vsix: venv client-vscode/node_modules/.package-lock.json
	rm -rf client-vscode/dist
	$(BIN)/python -m build --wheel --outdir client-vscode/dist . >/dev/null
	$(NPM) run --silent package

lint-client: client-vscode/node_modules/.package-lock.json
	$(NPM) run --silent lint

test-client: client-vscode/node_modules/.package-lock.json
	$(NPM) test --silent

e2e-editors: test-client vsix
	tests/e2e/install.sh editors
	tests/e2e/install.sh agents
	$(BIN)/pytest -q tests/e2e/test_neovim.py
	$(NPM) run --silent e2e -- --project install
	$(BIN)/python -m tests.support.offline $(NPM) run --silent e2e -- --project offline

client-vscode/node_modules/.package-lock.json: client-vscode/package-lock.json
	$(NPM) ci --no-audit --no-fund
