-- The segments that count, without their messages and steps.
(SELECT * FROM $rows(segments) AS stored ALL INNER JOIN $shares) AS segments
