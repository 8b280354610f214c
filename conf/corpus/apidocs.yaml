_target_: agentweb.corpora.apidocs.ApiDocs
# A page says what it is for in its first lines.
passages: false
encoder:
  max_tokens: 64
