url: https://api.openai.com/v1
key_env: OPENAI_API_KEY
key_page: https://platform.openai.com/api-keys
prices:
  gpt-4o-mini: {input: 0.15, output: 0.60}
  gpt-5-mini: {input: 0.25, output: 2.00}
