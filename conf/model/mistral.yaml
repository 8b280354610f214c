# The open Mistral of about this size that providers serve today. MASTIF's is mistral_7b_v01.
defaults:
  - ministral
