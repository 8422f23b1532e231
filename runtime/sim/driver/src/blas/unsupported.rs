//! The routines of cuBLAS and cuBLASLt that the simulator refuses.
//!
//! They exist because older releases of cudarc look every symbol up as they load the library.

use crate::ffi::refused;

refused! {
    "logging is not simulated" => [
        cublasGetLoggerCallback cublasXerbla
    ]
    "this routine is not simulated" => [
        cublasAsumEx cublasAsumEx_64 cublasCgbmv_v2 cublasCgbmv_v2_64 cublasCgelsBatched cublasCgemm3m
        cublasCgemm3mBatched cublasCgemm3mBatched_64 cublasCgemm3mEx cublasCgemm3mEx_64 cublasCgemm3mStridedBatched
        cublasCgemm3mStridedBatched_64 cublasCgemm3m_64 cublasCgemmEx cublasCgemmEx_64 cublasCgemvBatched
        cublasCgemvBatched_64 cublasCgeqrfBatched cublasCgetrfBatched cublasCgetriBatched cublasCgetrsBatched
        cublasChbmv_v2 cublasChbmv_v2_64 cublasChemm_v2 cublasChemm_v2_64 cublasChemv_v2 cublasChemv_v2_64
        cublasCher2_v2 cublasCher2_v2_64 cublasCher2k_v2 cublasCher2k_v2_64 cublasCher_v2 cublasCher_v2_64
        cublasCherk3mEx cublasCherk3mEx_64 cublasCherkEx cublasCherkEx_64 cublasCherk_v2 cublasCherk_v2_64 cublasCherkx
        cublasCherkx_64 cublasChpmv_v2 cublasChpmv_v2_64 cublasChpr2_v2 cublasChpr2_v2_64 cublasChpr_v2 cublasChpr_v2_64
        cublasCmatinvBatched cublasCopyEx cublasCopyEx_64 cublasCrotg_v2 cublasCsrot_v2 cublasCsrot_v2_64 cublasCsymm_v2
        cublasCsymm_v2_64 cublasCsymv_v2 cublasCsymv_v2_64 cublasCsyr2_v2 cublasCsyr2_v2_64 cublasCsyr2k_v2
        cublasCsyr2k_v2_64 cublasCsyr_v2 cublasCsyr_v2_64 cublasCsyrk3mEx cublasCsyrk3mEx_64 cublasCsyrkEx
        cublasCsyrkEx_64 cublasCsyrkx cublasCsyrkx_64 cublasCtbmv_v2 cublasCtbmv_v2_64 cublasCtbsv_v2 cublasCtbsv_v2_64
        cublasCtpmv_v2 cublasCtpmv_v2_64 cublasCtpsv_v2 cublasCtpsv_v2_64 cublasCtpttr cublasCtrmm_v2 cublasCtrmm_v2_64
        cublasCtrmv_v2 cublasCtrmv_v2_64 cublasCtrsmBatched cublasCtrsmBatched_64 cublasCtrttp cublasDgbmv_v2
        cublasDgbmv_v2_64 cublasDgelsBatched cublasDgemvBatched cublasDgemvBatched_64 cublasDgeqrfBatched
        cublasDgetrfBatched cublasDgetriBatched cublasDgetrsBatched cublasDmatinvBatched cublasDrotm_v2
        cublasDrotm_v2_64 cublasDrotmg_v2 cublasDsbmv_v2 cublasDsbmv_v2_64 cublasDspmv_v2 cublasDspmv_v2_64
        cublasDspr2_v2 cublasDspr2_v2_64 cublasDspr_v2 cublasDspr_v2_64 cublasDsymm_v2 cublasDsymm_v2_64 cublasDsymv_v2
        cublasDsymv_v2_64 cublasDsyr2_v2 cublasDsyr2_v2_64 cublasDsyr2k_v2 cublasDsyr2k_v2_64 cublasDsyr_v2
        cublasDsyr_v2_64 cublasDsyrkx cublasDsyrkx_64 cublasDtbmv_v2 cublasDtbmv_v2_64 cublasDtbsv_v2 cublasDtbsv_v2_64
        cublasDtpmv_v2 cublasDtpmv_v2_64 cublasDtpsv_v2 cublasDtpsv_v2_64 cublasDtpttr cublasDtrmm_v2 cublasDtrmm_v2_64
        cublasDtrmv_v2 cublasDtrmv_v2_64 cublasDtrsmBatched cublasDtrsmBatched_64 cublasDtrttp
        cublasGetEmulationSpecialValuesSupport cublasGetEmulationStrategy
        cublasGetFixedPointEmulationMantissaBitCountPointer cublasGetFixedPointEmulationMantissaBitOffset
        cublasGetFixedPointEmulationMantissaControl cublasGetFixedPointEmulationMaxMantissaBitCount cublasIamaxEx
        cublasIamaxEx_64 cublasIaminEx cublasIaminEx_64 cublasLtEmulationDescCreate cublasLtEmulationDescDestroy
        cublasLtEmulationDescGetAttribute cublasLtEmulationDescInit_internal cublasLtEmulationDescSetAttribute
        cublasLtGroupedMatrixLayoutCreate cublasLtGroupedMatrixLayoutInit_internal cublasLtHeuristicsCacheGetCapacity
        cublasLtHeuristicsCacheSetCapacity cublasLtMatmulAlgoCapGetAttribute cublasLtMatmulAlgoCheck
        cublasLtMatmulAlgoCheckForStream cublasLtMatmulAlgoConfigGetAttribute cublasLtMatmulAlgoConfigSetAttribute
        cublasLtMatmulAlgoGetIds cublasLtMatmulAlgoInit cublasLtMatmulDescInit_internal
        cublasLtMatmulPreferenceInit_internal cublasLtMatrixLayoutInit_internal cublasLtMatrixTransform
        cublasLtMatrixTransformDescCreate cublasLtMatrixTransformDescDestroy cublasLtMatrixTransformDescGetAttribute
        cublasLtMatrixTransformDescInit_internal cublasLtMatrixTransformDescSetAttribute cublasRotEx cublasRotEx_64
        cublasRotgEx cublasRotmEx cublasRotmEx_64 cublasRotmgEx cublasSetEmulationSpecialValuesSupport
        cublasSetEmulationStrategy cublasSetFixedPointEmulationMantissaBitCountPointer
        cublasSetFixedPointEmulationMantissaBitOffset cublasSetFixedPointEmulationMantissaControl
        cublasSetFixedPointEmulationMaxMantissaBitCount cublasSgbmv_v2 cublasSgbmv_v2_64 cublasSgelsBatched
        cublasSgemvBatched cublasSgemvBatched_64 cublasSgeqrfBatched cublasSgetrfBatched cublasSgetriBatched
        cublasSgetrsBatched cublasSmatinvBatched cublasSrotm_v2 cublasSrotm_v2_64 cublasSrotmg_v2 cublasSsbmv_v2
        cublasSsbmv_v2_64 cublasSspmv_v2 cublasSspmv_v2_64 cublasSspr2_v2 cublasSspr2_v2_64 cublasSspr_v2
        cublasSspr_v2_64 cublasSsymm_v2 cublasSsymm_v2_64 cublasSsymv_v2 cublasSsymv_v2_64 cublasSsyr2_v2
        cublasSsyr2_v2_64 cublasSsyr2k_v2 cublasSsyr2k_v2_64 cublasSsyr_v2 cublasSsyr_v2_64 cublasSsyrkx cublasSsyrkx_64
        cublasStbmv_v2 cublasStbmv_v2_64 cublasStbsv_v2 cublasStbsv_v2_64 cublasStpmv_v2 cublasStpmv_v2_64
        cublasStpsv_v2 cublasStpsv_v2_64 cublasStpttr cublasStrmm_v2 cublasStrmm_v2_64 cublasStrmv_v2 cublasStrmv_v2_64
        cublasStrsmBatched cublasStrsmBatched_64 cublasStrttp cublasSwapEx cublasSwapEx_64 cublasUint8gemmBias
        cublasZdrot_v2 cublasZdrot_v2_64 cublasZgbmv_v2 cublasZgbmv_v2_64 cublasZgelsBatched cublasZgemm3m
        cublasZgemm3m_64 cublasZgemvBatched cublasZgemvBatched_64 cublasZgeqrfBatched cublasZgetrfBatched
        cublasZgetriBatched cublasZgetrsBatched cublasZhbmv_v2 cublasZhbmv_v2_64 cublasZhemm_v2 cublasZhemm_v2_64
        cublasZhemv_v2 cublasZhemv_v2_64 cublasZher2_v2 cublasZher2_v2_64 cublasZher2k_v2 cublasZher2k_v2_64
        cublasZher_v2 cublasZher_v2_64 cublasZherk_v2 cublasZherk_v2_64 cublasZherkx cublasZherkx_64 cublasZhpmv_v2
        cublasZhpmv_v2_64 cublasZhpr2_v2 cublasZhpr2_v2_64 cublasZhpr_v2 cublasZhpr_v2_64 cublasZmatinvBatched
        cublasZrotg_v2 cublasZsymm_v2 cublasZsymm_v2_64 cublasZsymv_v2 cublasZsymv_v2_64 cublasZsyr2_v2
        cublasZsyr2_v2_64 cublasZsyr2k_v2 cublasZsyr2k_v2_64 cublasZsyr_v2 cublasZsyr_v2_64 cublasZsyrkx cublasZsyrkx_64
        cublasZtbmv_v2 cublasZtbmv_v2_64 cublasZtbsv_v2 cublasZtbsv_v2_64 cublasZtpmv_v2 cublasZtpmv_v2_64
        cublasZtpsv_v2 cublasZtpsv_v2_64 cublasZtpttr cublasZtrmm_v2 cublasZtrmm_v2_64 cublasZtrmv_v2 cublasZtrmv_v2_64
        cublasZtrsmBatched cublasZtrsmBatched_64 cublasZtrttp
    ]
}
