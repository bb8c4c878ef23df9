-- Compute kernels whose names suggest attention or comm (priorities 250 to 299).
-- A pattern that starts with ^[^<]* reads the function's own name, and not its template arguments.
SELECT * FROM (VALUES
    -- Writing, moving and indexing the KV cache, which attention libraries ship and attention ops launch.
    (250, 'kv_cache', 'compute', 'kv_cache', 'kernel',
        '(?i)^[^<]*(_and_cache|_cache_(kernel|insert)|(copy|swap)_blocks|slot_mapping|block_table|page_table'
        || '|(append|assign|concat|store|write|update|copy|save|transfer|gather)_?(paged|mla|to)?_?q?kv|set_(mla_)?kv'
        || '|kv_?(cache_?)?(scatter|gather|indices|append|store|write|update|copy|buffer)'
        || '|(gather|store|quantize)_\w*cache|k_?cache_?scatter)',
        '(?i)^[^<]*(flash_fwd|attention|attn|With(Paged|Ragged)?KVCache|multimem)', NULL),

    -- Expert-parallel libraries count, sort and pack tokens locally, before they send any and after they receive them.
    (260, 'expert_layout', 'compute', 'moe', 'kernel',
        'get_dispatch_layout|dpsk::ep::cuda::|hybrid_ep(::|\d+)(scan|(un)?permute)|_ep_(scatter|gather)'
        || '|^_fwd_kernel_\w*(masked_slab|m_indices)', NULL, NULL),

    -- State-space models and linear attention carry a state, so their cost does not grow with the context.
    (270, 'recurrent', 'compute', 'recurrent', 'kernel',
        '(?i)delta_?rule|recurrent|mamba|selective_(scan|state)|state_passing|causal_conv1d|ssm_(conv|scan)|gated_delta_net|rwkv_wkv|lstm|gru_cell'
        || '|(linear|lightning)_att|(^|[^a-z])(gdn|kda|gla|ssd)_|recompute_w_u|solve_tril'
        || '|chunk_(scan|state|cumsum|local_cumsum|scaled_dot|[fb]wd)', NULL, NULL)
) AS r(priority, rule, bucket, category, kind, name_pattern, unless_pattern, op_pattern)
