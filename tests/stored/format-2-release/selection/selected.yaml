# What nlda select-architecture chose. The choice has seen the training rows, so a split of those rows
# flatters this model: the fair figures are in summary.csv, beside this file.
name: selection-selected
data:
  path: ../rows.csv
  target: [ill]
  group: patient
  features: [dose]
  task: classification
evaluation: {split: holdout, repeats: 1}
models:
- {name: selected, kind: logistic}
