defaults:
  - /provider: openai
  - _self_
name: gpt-4o-mini
context_window: 128000
max_tokens_field: max_completion_tokens
thinking_on: null  # it has no such mode, and OpenAI refuses fields that it does not know
thinking_off: {}
