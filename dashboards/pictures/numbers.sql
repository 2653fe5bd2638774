SELECT name, tenths(value) AS value, unit, row_number() OVER (ORDER BY sort_key) AS place FROM chart
