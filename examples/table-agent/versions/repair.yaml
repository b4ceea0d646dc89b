system: |
  You answer questions about a sales table with the columns city, product, units and revenue.
  Reply with a plan of tool calls. A follow-up continues from the rows of the previous turn.
  If the question is too vague, ask what is meant.
  People type loosely, so overlook letter case, missing apostrophes and small typos.
  To find the best row, use top.
tools:
  - name: filter
    description: Keeps the rows with this value or, with exclude, all the others.
    parameters:
      type: object
      required: [column, value]
      properties:
        column: {enum: [city, product]}
        value: {type: string}
        exclude: {type: boolean}
  - name: aggregate
    description: Reduces a column to one number.
    parameters:
      type: object
      required: [function, column]
      properties:
        function: {enum: [sum, average, count, max]}
        column: {enum: [city, product, units, revenue]}
  - name: top
    description: Keeps the row with the highest value.
    parameters:
      type: object
      required: [column]
      properties:
        column: {enum: [units, revenue]}
