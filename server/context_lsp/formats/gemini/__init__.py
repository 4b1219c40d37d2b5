"""Gemini generateContent, which takes every key in camelCase or snake_case."""
