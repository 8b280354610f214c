defaults:
  - /provider: openai
  - _self_
name: gpt-4o-mini
context_window: 128000
max_tokens_field: max_completion_tokens
