# yaml-language-server: $schema=schema.json
#
# Where in a picture does a classifier see a traffic light at stop? Needs the `image` extra.
# `make samples` draws the pictures and trains the model.

data:
  path: ../sample_data/generated/signals.csv        # paths in it start from its own folder
  id: PICTURE
  rows: [1]
model: ../sample_data/generated/signals.joblib      # takes each picture as one row of pixel values
predictedTarget: stop
sampleSize: 1000

input:
  - variables: [FILE]
    level: image
    image:
      segments: 30
      hide: grey              # a plain red lamp would look the same in its mean colour
      maxValue: 1             # the model was trained on pixels from 0 to 1
