# yaml-language-server: $schema=schema.json
#
# Explain a random forest's score for every new applicant in a file.
# `make samples` writes the synthetic loans and trains the model.

data:
  path: ../sample_data/generated/applicants.csv
  id: APPLICATION             # names each row in the results
referenceData: ../sample_data/generated/loans.csv
model: ../sample_data/generated/forest.joblib
predictedTarget: 1            # a class label; its SAS name, P_BAD1, works too
maxEffects: 5                 # the surrogate keeps the five inputs that matter most near each applicant

input:
  - variables: [LOAN, MORTDUE, VALUE, YOJ, CLAGE, DEBTINC]
    level: interval
    min: 0                    # the model never sees a negative amount
  - variables: [DEROG, DELINQ, NINQ, CLNO]
    level: interval
    min: 0
    integer: true             # nor half a delinquency
  - variables: [REASON, JOB]
    level: nominal
