"""OpenAI Responses, whose history is a list of items."""
