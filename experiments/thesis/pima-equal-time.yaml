# Ordinary and natural descent for 0.05 measured seconds each, at the rates that gave the least training criterion.
# With two classes, J3 is the same function as J1.
data: pima
evaluation: {repeats: 10}
history: {every: auto, seconds: true}
models:
  - &timed {name: gradient-J1, parts: [network], optimizer: gradient, criterion: J1, schedule: constant, learning_rate: 0.3,
            hidden: [5], max_seconds: 0.05, epochs: 10000000, rule: nearest-mean}
  - {<<: *timed, name: natural-J1, optimizer: natural, schedule: relative, learning_rate: 1}
