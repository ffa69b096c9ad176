# The simulated market behind the lab:// addresses. Delete it once the study has none.

models:
  big: {skill: 1.15, prices: {input: 10, output: 50}}
  small: {skill: 0.4, prices: {input: 1, output: 5}}

relays:
  honest:
    balance: new-api

  # A cheaper model answers half of the requests.
  diluted:
    balance: new-api
    prices: {big: {input: 5, output: 25}}
    faults:
      - {kind: substitution, by: small, share: 0.5}

  # It reports tokens that were never sent, and deducts more than its list says.
  padded:
    balance: one-api
    prices: {big: {input: 8, output: 40}}
    faults:
      - {kind: inflated_meter, extra_input: 300}
      - {kind: overcharge, factor: 1.25}
