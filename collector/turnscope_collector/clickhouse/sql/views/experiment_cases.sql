SELECT * FROM $rows(cases)
