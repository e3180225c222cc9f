data: {path: rows.csv, target: size, group: patient, features: [dose, age, ward]}
evaluation: {split: holdout, repeats: 1}
history: {every: 50}
models:
  - {name: quantity, kind: nlda, hidden: [3]}
  - {kind: committee, neurons: 8, members: 2}
