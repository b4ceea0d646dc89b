- role: system
  content: file://data/role.txt
- role: user
  content: |
    <<{{ reply }}>>
