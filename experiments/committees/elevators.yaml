# Table 1 of the committee paper, with the neurons of the toolbox that OP-ELM's authors published.
data: {name: elevators, independent: true}  # as the paper takes them, though they are steps of flights
evaluation: {repeats: 10}
models:
  - {name: toolbox, kind: committee, preset: toolbox, members: 20, neurons: 100}
