# The committee paper's picture of an OP-ELM fitting a sum of two sines.
data: sines
evaluation: {repeats: 1}
models:
  - {name: op-elm, kind: op-elm, preset: toolbox}
  - {name: default, kind: committee}
