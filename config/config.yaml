studies: [open-models, lab]
