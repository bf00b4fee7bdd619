sum(turn_input) AS input_tokens,
sum(turn_output) AS output_tokens,
sum(turn_cache_read) AS cache_read_tokens,
sum(turn_cache_write) AS cache_write_tokens,
sum(turn_reasoning) AS reasoning_tokens,
round(sum(turn_cost), 12) AS cost_usd,
sum(turn_llm_calls) AS llm_call_count,
sum(turn_tool_calls) AS tool_call_count,
sum(turn_errors) AS error_count
