SELECT *, row_number() OVER (ORDER BY sort_key) AS place FROM chart
