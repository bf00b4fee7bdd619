SELECT * REPLACE (meta.whole(metadata) AS metadata)
FROM (
    SELECT
        experiment_id,
        min(experiment_name) AS name,
        min(dataset) AS dataset,
        min(started_at) AS started_at,
        count(*) AS case_count,
        count(*) FILTER (passed) AS passed_count,
        count(*) FILTER (NOT passed) AS failed_count,
        min(metadata) AS metadata
    FROM derived.cases
    GROUP BY experiment_id
)
