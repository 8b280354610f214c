# @package _global_
# Test-time scaling: one model with thinking on and off, against the turn budget.
# The paper compares pairs of models instead: model=qwen3_4b,qwen3_4b_instruct model.thinking=null
defaults:
  - override /model: qwen3_14b
  - override /framework: tags
  - override /strategy: multi_agent
name: thinking
paper: agentwebbench
corpus:
  passages: false  # one vector a page, as in the paper
task:
  limit: 100
hydra:
  sweeper:
    params:
      task: web_search,qa
      model.thinking: true,false
      strategy.max_turns: 3,15
