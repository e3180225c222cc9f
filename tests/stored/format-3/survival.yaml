data: {path: rows.csv, target: months, event: died, horizons: [12, 24], group: patient, features: [dose, age, ward]}
evaluation: {split: holdout, repeats: 1}
history: {every: 50}
models:
  - {name: survival, kind: nlda, hidden: [3], parts: [network, additive, linear]}
  - {kind: cox}
  - {kind: kaplan-meier}
