# Table 1 of the committee paper. It is compared with `toolbox`, whose neurons are those of OP-ELM's authors.
data: friedman
evaluation: {repeats: 10}
models:
  - {name: toolbox, kind: committee, preset: toolbox, members: 20, neurons: 100}
  - {name: paper, kind: committee, preset: paper, members: 20, neurons: 100}
