suites:
  table:
    prompt: prompt.yaml
    golden: golden.yaml
    model:
      provider: python
      name: simulator.py:answer
    execute: table.py:execute
    noise:
      protect: [Ташкент, Казань, кофе, çay, kahve, Toshkent, Qozon, choy] # values that the plans name in English
    slices: [language, trap]
    critical: [lookup, follow_up, source=noisy]
