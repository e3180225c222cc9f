# Ordinary and natural descent for 0.25 measured seconds each, at the rates that gave the least training criterion.
data: thyroid
evaluation: {repeats: 10}
history: {every: auto, seconds: true}
models:
  - &timed {name: gradient-J1, parts: [network], optimizer: gradient, criterion: J1, schedule: constant, learning_rate: 0.001,
            hidden: [8], max_seconds: 0.25, epochs: 10000000, rule: nearest-mean}
  - {<<: *timed, name: natural-J1, optimizer: natural, schedule: relative, learning_rate: 1}
  - {<<: *timed, name: gradient-J3, criterion: J3, learning_rate: 1}
  - {<<: *timed, name: natural-J3, optimizer: natural, criterion: J3, schedule: constant, learning_rate: 0.3}
