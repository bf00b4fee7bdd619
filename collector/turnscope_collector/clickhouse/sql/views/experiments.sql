SELECT
    experiment_id,
    min(experiment_name) AS name,
    min(dataset) AS out_dataset,
    min(started_at) AS out_started_at,
    toInt64(count()) AS case_count,
    toInt64(countIf(ifNull(passed, 0) = 1)) AS passed_count,
    toInt64(countIf(ifNull(passed, 1) = 0)) AS failed_count,
    min(metadata) AS out_metadata
FROM $rows(cases)
GROUP BY experiment_id
