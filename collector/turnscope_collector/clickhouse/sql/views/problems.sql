SELECT * FROM $rows(problems)
