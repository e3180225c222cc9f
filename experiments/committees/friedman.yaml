# Table 1 of the committee paper, with the neurons of the toolbox that OP-ELM's authors published.
data: friedman
evaluation: {repeats: 10}
models:
  - {name: toolbox, kind: committee, preset: toolbox, members: 20, neurons: 100}
