-- Attention (priorities 400 to 499): fused kernels by name, then whatever else an attention call launches.
-- A library's helpers count (backward preprocessing, combining the splits of a sequence); RoPE and cache writes do not.
SELECT * FROM (VALUES
    -- Multi-head latent attention, and the kernel that scores keys for its sparse form.
    (400, 'flash_mla', 'attention', 'fused', 'kernel',
        '(?i)flash_(\w*_)?mla|get_(mla_metadata|decoding_sched_meta)|sparse_attn_fwd|core_attn::|mqa_logits', NULL, NULL),
    -- Versions 2, 3 and 4. Version 3 shows only in the template arguments of cutlass::device_kernel.
    (405, 'flash_attention', 'attention', 'fused', 'kernel',
        '[Ff]lash_(fwd|bwd)|FlashAtt(n|ention)|(^|[ <])flash::|^_ZN5flash', NULL, NULL),
    (410, 'cudnn_attention', 'attention', 'fused', 'kernel',
        'cudnn\w*(sdpa|flash)|cudnn(::|6)fusion|compute_dot_do_o|convert_dq_to', NULL, NULL),
    -- xformers, and PyTorch's copy of it.
    (415, 'memory_efficient_attention', 'attention', 'fused', 'kernel',
        'fmha_cutlass|attention_kernel_(backward_)?batched', NULL, NULL),
    -- TensorRT-LLM, CUTLASS, Composable Kernel, aiter and Transformer Engine.
    (420, 'fmha', 'attention', 'fused', 'kernel',
        '(?i)fmha|kernel_mha|(^|[^a-z])(xqa|mmha)|multi_?head_?attention|gemm_softmax_gemm'
        || '|fused_attn\w*::|thd_(lse|(out|grad)_correction)', NULL, NULL),
    (425, 'flashinfer_attention', 'attention', 'fused', 'kernel',
        '(Prefill|Decode|POD)With\w*KVCache|MergeState\w*Kernel|Batch\w*PagedAttention', NULL, NULL),
    -- aiter shortens the name to pa.
    (430, 'paged_attention', 'attention', 'fused', 'kernel',
        '(?i)paged_?(attn|attention|decode)|merge_(attn_)?state|(^_?|::| |aiter\d+)pa_', NULL, NULL),
    -- vLLM's, SGLang's, xformers' and AOTriton's kernels, many of which keep the bare names of Triton's tutorial.
    (435, 'triton_attention', 'attention', 'fused', 'kernel',
        'unified_attention|^(reduce_segments|_splitK_reduce|_fwd(_grouped)?_kernel|_?bwd_(kernel|(pre|post)process))',
        NULL, NULL),

    -- SageAttention, and aiter's port of it. The kernels that quantise its inputs are compute.
    (437, 'sage_attention', 'attention', 'fused', 'kernel',
        '(^|[^a-z])sage_?(attn_?)?(fwd|bwd)|qk_int\d?_sv_f\d+', '^[^<]*quant', NULL),

    -- Any other library: attention beside a pass, or else alone, if nothing in the name says that it only prepares.
    (440, 'attention_pass_in_name', 'attention', 'fused', 'kernel',
        '(?i)(attention|attn|sdpa|mla|mha)_?(fwd|bwd|forward|backward|decode|prefill)|(flash|sparse)_?decod',
        '(?i)^[^<]*(rope|rotary|norm|quant)\w*(attention|attn|mla|mha)', NULL),
    (445, 'attention_in_name', 'attention', 'fused', 'kernel',
        '(?i)attention|attn|sdpa|(^|[^a-z])(mla|mha|gqa|mqa|nsa)([^a-z]|$)',
        '(?i)at::native|^[^<]*(rope|rotary|norm|quant|cast|copy|concat|transpose|softmax|proj|gemm|gate|residual'
        || '|attn_?res|(attn|attention)_?mask|indices|topk)', NULL),

    -- A serving engine's attention op also writes the KV cache, through an op of its own.
    (470, 'kv_cache_op', 'compute', 'kv_cache', 'kernel',
        NULL, NULL, '^(_C_cache_ops::|\w+::(unified_(mla_)?kv_cache_update|(reshape|concat)_and_cache))'),

    -- The attention call itself, forward or backward. The patterns are anchored to leave out the modules and ring
    -- schedules around it (RingFlashAttnFunc, AttnFuncWithCPAndKVP2P). Indexed writes go to the KV cache, and a matmul
    -- beside a fused kernel is a projection, as in a serving engine's latent attention.
    (480, 'fused_attention_op', 'attention', 'fused', 'kernel',
        NULL, '(?i)index_(put|copy)|rotary|(^|[^p])rope|gemm|gemv|nvjet|Cijk_|cublas',
        '^(aten::_(scaled_dot_product_)?(flash|efficient|cudnn|fused)_attention|torch_attn::_varlen_attn'
        || '|FlashAttn\w*Func|(flash_attn\w*|_vllm_fa\d_C)::\w*(attn|fwd|bwd)'
        || '|_fMHA|xformers::efficient_attention|xformers_flash\d?::|FusedAttnFunc'
        || '|aiter::\w*(mha|paged_attention)_|(vllm|sglang)::unified_(mla_)?attention)'),
    -- Plain matmuls and a softmax, which only the op tells from the rest of the model.
    (490, 'unfused_attention_op', 'attention', 'unfused', 'kernel',
        NULL, 'index_(put|copy)',
        '^(aten::_?scaled_dot_product_|FlexAttentionAutogradOp|(higher_order::)?flex_attention(_backward)?$)'),
    -- The same without such an op: ../../attribution/attention.sql finds it, and gives it this name.
    (495, 'handwritten_attention', 'attention', 'unfused', 'kernel', NULL, NULL, '^stepclock::unfused_attention$')
) AS r(priority, rule, bucket, category, kind, name_pattern, unless_pattern, op_pattern)
