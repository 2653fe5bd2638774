SELECT chart.*, {filters} AS filters, 1 AS place FROM chart
