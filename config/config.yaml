studies: [lab]
