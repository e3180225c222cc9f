# The default beside scikit-learn's, under one decision rule. Copy this file into the folder that holds panel/.
data:
  - thyroid
  - pima
  - panel/mammography.csv
  - {path: panel/winequality-red.csv, task: classification}
  - panel/yeast.data
  - panel/abalone9-18.dat
  - panel/credit-g.arff
  - panel/letter.csv
evaluation: {repeats: 3, seed: 2004}
models:
  - {kind: nlda}
  - {name: MLP, kind: sklearn, rule: compromise, estimator: MLPClassifier}
  - {name: boosting, kind: sklearn, rule: compromise, estimator: HistGradientBoostingClassifier}
  - {name: LDA, kind: sklearn, rule: compromise, estimator: LinearDiscriminantAnalysis}
