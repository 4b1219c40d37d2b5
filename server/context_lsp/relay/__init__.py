"""The proxy: a front end over `sync` for clients that speak only their provider's API."""
