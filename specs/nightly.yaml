# yaml-language-server: $schema=schema.json
#
# A nightly credit run: for each of the day's applicants, why the score is what it is and what would change it.
# `make samples` writes the synthetic loans and trains the model.

data:
  path: ../sample_data/generated/applicants.csv
  id: APPLICATION             # names each row in the results
referenceData: ../sample_data/generated/loans.csv
model: ../sample_data/generated/network.joblib
predictedTarget: P_BAD1       # the probability of default
seed: 12345

input:                        # bounds hold for generated rows and for suggestions
  - variables: [LOAN, MORTDUE, VALUE, YOJ, CLAGE, DEBTINC]
    level: interval
    min: 0
  - variables: [DEROG, DELINQ, NINQ, CLNO]
    level: interval
    min: 0
    integer: true
  - variables: [REASON, JOB]
    level: nominal

reasons:
  count: 4
  direction: up               # a higher score is worse for the applicant
  baseline: {cutoff: 0.2}     # compare with applicants near the cut-off; `reference` compares with all
  groups:                     # these count as one reason each
    Payment history: [DEROG, DELINQ]
    Property: [VALUE, MORTDUE]
  text:
    Payment history:
      text: Late payments or derogatory reports
      missing: No payment history on file
    Property: Value of the property and the mortgage on it
    DEBTINC:
      text: Debt in relation to income
      missing: Debt-to-income ratio not stated
    CLAGE: Length of credit history
    CLNO: Number of credit lines
    NINQ: Number of recent credit inquiries
    YOJ: Time in the present job
    LOAN: Amount requested
    REASON: Purpose of the loan
    JOB: Type of employment

whatIf:
  variables: [DEBTINC, NINQ, YOJ, CLAGE]   # only these may change
  goal: {below: 0.2}
  direction:                  # an input that is not listed here may move either way
    YOJ: up                   # years in a job only rise
    CLAGE: up
    NINQ: down

gates:                        # if one fails, the results are still written and the exit code is 1
  maxPredictionError: 0.1     # a query fails if its surrogate misses the model by more
  maxFailingShare: 0.05
  maxRejectedShare: 0.01
  maxOutsideShare: 0.1        # of the queries, those beyond the reference range
  maxUnseenShare: 0.05        # and those with a new level
