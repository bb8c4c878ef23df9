-- The categories of compute (priorities 500 to 999). The bucket is settled by now: these say only what kind of work.
-- A fused kernel goes to the first that it names, so the costlier parts come first.
SELECT * FROM (VALUES
    -- Ops that are built from general kernels, whose names would hide their purpose.
    (500, 'loss_op', 'compute', 'loss', 'kernel', NULL, NULL, '^aten::\w*(_loss|cross_entropy|kl_div)'),
    (510, 'norm_op', 'compute', 'norm', 'kernel', NULL, NULL, '^aten::\w*(layer|rms|batch|group|instance)_norm'),
    (520, 'embedding_op', 'compute', 'embedding', 'kernel', NULL, NULL, '^aten::_?embedding'),
    -- What cuDNN and MIOpen run around a convolution whose tensors are not in the order that its kernel needs.
    (525, 'layout_conversion', 'compute', 'layout', 'kernel',
        '(?i)^[^<]*(nc(d?hw)(To|2)(nd?hwc|cnhw)|(nd?hwc|cnhw)(To|2)ncd?hw|tensorTransform)|^batched_transpose_\d',
        NULL, NULL),
    (530, 'convolution_op', 'compute', 'conv', 'kernel', NULL, NULL, '^aten::_?convolution'),
    (540, 'activation_op', 'compute', 'activation', 'kernel', NULL, NULL, '^aten::(relu|threshold_backward)'),

    (600, 'convolution', 'compute', 'conv', 'kernel',
        '(?i)conv(olution|olve|[123]d|_)|fprop|[dw]grad|scudnn|cask_cudnn|cudnn::(ops|cnn)::|winograd'
        || '|igemm_(fwd|bwd|wrw)|im\d?d?2col|col2im|(nchw|nhwc)AddPadding|(convert|scalePacked)Tensor_kernel'
        -- cuDNN's convolution by Fourier transform.
        || '|fft[123]d_(r2c|c2r)|DSE::\w*fft|flip_filter|mult_and_sum_complex|region_transform_ABC',
        '(?i)grouped_?gemm|softmax|pooling|norm', NULL),
    -- The experts' matmuls: those named so, and grouped ones. DeepGEMM's types 0 and 4 are plain and batched. DeepSeek
    -- keeps its dense kernels in a namespace grouped_gemm too. bmm_ with a tile is TensorRT-LLM's.
    (603, 'expert_gemm', 'compute', 'moe_gemm', 'kernel',
        '(?i)(moe|expert)\w*(gemm|matmul|flatmm|marlin|_mm)|(gemm|matmul|marlin)\w*moe|fused_moe_(\w+_)?kernel|fmoe_'
        || '|mfma_moe|moe_wna16|group(ed)?_?(gemm|mm|matmul)|gemm_?grouped|GroupProblemShape|(^|[^a-z])[mk]_grouped'
        || '|GemmType(\)|E)[1235]|matmul_ogs|_finalize_matmul|^batched_triton_kernel|^bmm_\w+_t\d+x\d+',
        '(?i)grouped_gemm::cuda::(fp8_|utils)|router|gat(e|ing)_gemm|^[^<]*(sort|align|lora)|_deep_gemm$'
        || '|gemma_\w*norm|moe_(preprocess|dispatch_index)', NULL),
    -- A grouped matmul may run as one plain kernel for each expert.
    (606, 'expert_gemm_op', 'compute', 'moe_gemm', 'kernel', '(?i)gemm|gemv|matmul|nvjet|Cijk_|cublas', '_deep_gemm$',
        '^aten::_(scaled_)?grouped_mm|^_?Grouped(Linear|Gemm|MM)|::\w*fused_(experts|moe)'),
    -- cuBLAS, CUTLASS, hipBLASLt (Cijk), DeepGEMM and quantised matmuls. Gemma is a model.
    (610, 'gemm', 'compute', 'gemm', 'kernel',
        '(?i)gemm|gemv|matmul|nvjet|Cijk_|cublas|marlin|machete|wvSplitK|splitk_?reduc|flatmm|(^|_)b?mm(_|$)'
        || '|lora_(shrink|expand)',
        'fbgemm_gpu|_deep_gemm$|^[^<(]*(reorder|quant|prepare)\w*_deep_?gemm|[Gg]emma(\d?_\w*(norm|routing)|RMS)', NULL),
    (620, 'loss', 'compute', 'loss', 'kernel', '(?i)cross_?entropy|xentropy|_loss|^_cce_', NULL, NULL),
    (630, 'rope', 'compute', 'rope', 'kernel', '(?i)(^|[^p])rope|rotary', NULL, NULL),
    (640, 'norm', 'compute', 'norm', 'kernel',
        '(?i)(layer|rms|batch|group|instance|qk|gated|add|l2)_?norm|flashinfer(::|4)?norm'
        || '|(^|[^a-z])(ln|bn)_[fb]w|_ln\b|(::|_)norm_(gate|residual)'
        || '|GammaBeta|RowwiseMoments|FusedParamsCUDA|InternalGradients|cuComputeGradInput',
        'multi_tensor_apply', NULL),
    (650, 'activation', 'compute', 'activation', 'kernel',
        '(?i)silu|gelu|relu|(swi|ge)glu|_and_mul|activation|(sigmoid|tanh)_(backward_)?kernel|threshold_kernel',
        NULL, NULL),
    -- Routing tokens, and sorting them by expert and back.
    (660, 'moe', 'compute', 'moe', 'kernel',
        '(?i)moe|expert|routing|router|gating|bitmatrix|expandInputRows|^deepep_|^_?(un)?permute_(pre|kernel)'
        || '|(grouped|fused|deepseek_v3)_topk|^_topk_forward|topk_sum|cuda::\w*_fused_', NULL, NULL),
    (670, 'sampling', 'compute', 'sampling', 'kernel',
        '(?i)sampl(e|ing)|multinomial|(top|min)_p|TopP|penalt|temperature|logit_bias|logprob|(grammar|token)_bitmask',
        '(?i)upsample|grid_sample', NULL),
    (680, 'softmax', 'compute', 'softmax', 'kernel', '(?i)softmax', NULL, NULL),
    (690, 'embedding', 'compute', 'embedding', 'kernel',
        '(?i)embed|fbgemm_gpu|pooled_embs|compute_grad_weight|partials?_(per_)?segment|sum_and_scatter'
        || '|bounds_check_indices|linearize_index', NULL, NULL),

    -- After the kernels above, because a closure runs the whole model inside the optimizer's step.
    (700, 'optimizer_step', 'compute', 'optimizer', 'kernel',
        NULL, NULL, '^(Optimizer\.step#|aten::_fused_(adam|sgd|adagrad))'),
    -- Servers fill a graph's inputs with a foreach copy, and FSDP its buffers.
    (704, 'foreach_copy_op', 'compute', 'copy', 'kernel', NULL, NULL, '^aten::_foreach_copy'),
    (706, 'foreach_copy', 'compute', 'copy', 'kernel', 'multi_tensor_apply.*(CopyFunctor|::Copy<)', NULL, NULL),
    -- The other foreach kernels also clip and unscale gradients.
    (710, 'optimizer', 'compute', 'optimizer', 'kernel',
        '(?i)(^|[^h])adam|adagrad|sgd|lamb_|optimizer|multi_tensor_apply', NULL, NULL),

    (800, 'quantize', 'compute', 'quantize', 'kernel',
        '(?i)quant|cast_(to_fp8|back|(and_)?transpose)|cvt_\w*fp[48]|amax', NULL, NULL),
    (810, 'pool', 'compute', 'pool', 'kernel', '(?i)(max|avg|average)_?pool|pooling|upsample', NULL, NULL),
    (820, 'sort', 'compute', 'sort', 'kernel', '[Ss]ort|SORT|(?i)top_?k', NULL, NULL),
    (830, 'index', 'compute', 'index', 'kernel', '(?i)index|scatter|gather', 'kernel_with_index', NULL),
    (840, 'copy', 'compute', 'copy', 'kernel', '(?i)copy|memcpy|transpose|concat|_cat_|_pad(ding)?_', NULL, NULL),
    (850, 'reduce', 'compute', 'reduce', 'kernel', '(?i)reduc(e|tion)|scan|cumsum|lpnorm|cub::|rocprim', NULL, NULL),
    (860, 'elementwise', 'compute', 'elementwise', 'kernel',
        '(?i)elementwise|pointwise|dropout|SubTensorOp', NULL, NULL),

    -- Reports show the share of time that only this rule matched.
    (999, 'catch_all', 'compute', 'other', NULL, NULL, NULL, NULL)
) AS r(priority, rule, bucket, category, kind, name_pattern, unless_pattern, op_pattern)
