# Ordinary and natural descent for 0.05 measured seconds each, at the rates that gave the least training criterion.
data: iris
evaluation: {split: train, repeats: 10}
history: {every: auto, seconds: true}
models:
  - &timed {name: gradient-J1, parts: [network], optimizer: gradient, criterion: J1, schedule: constant, learning_rate: 1,
            hidden: [5], max_seconds: 0.05, epochs: 10000000, rule: nearest-mean}
  - {<<: *timed, name: natural-J1, optimizer: natural, schedule: constant, learning_rate: 0.3}
  - {<<: *timed, name: gradient-J3, criterion: J3, learning_rate: 3}
  - {<<: *timed, name: natural-J3, optimizer: natural, criterion: J3, schedule: constant, learning_rate: 0.3}
