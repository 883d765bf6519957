# yaml-language-server: $schema=schema.json
#
# How does a forest's score move with each input, on average and row by row? This needs no rows to explain.
# `make samples` writes the synthetic loans and trains the model.

referenceData: ../sample_data/generated/loans.csv
model: ../sample_data/generated/forest.joblib
predictedTarget: P_BAD1

partialDependence:
  variables:
    - DEBTINC
    - DELINQ
    - CLAGE
    - VALUE
    - JOB
    - [DEBTINC, DELINQ]       # a pair
  grid: quantile              # or `uniform`, from minimum to maximum as in SAS
  nBins: 20
  sampleSize: 500             # reference rows to average over
  clusters: 3                 # groups of ICE curves with a like shape
