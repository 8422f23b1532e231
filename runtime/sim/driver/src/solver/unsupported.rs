//! The routines of cuSOLVER that the simulator refuses.
//!
//! They exist so that a program which links or looks them up gets an error that names them.

use crate::ffi::refused;

refused! {
    "this routine is not simulated" => [
        cusolverDnCCgels cusolverDnCCgels_bufferSize cusolverDnCCgesv cusolverDnCCgesv_bufferSize cusolverDnCEgels
        cusolverDnCEgels_bufferSize cusolverDnCEgesv cusolverDnCEgesv_bufferSize cusolverDnCKgels
        cusolverDnCKgels_bufferSize cusolverDnCKgesv cusolverDnCKgesv_bufferSize cusolverDnCYgels
        cusolverDnCYgels_bufferSize cusolverDnCYgesv cusolverDnCYgesv_bufferSize cusolverDnCgebrd
        cusolverDnCgebrd_bufferSize cusolverDnCgesvd cusolverDnCgesvd_bufferSize cusolverDnCgesvdaStridedBatched
        cusolverDnCgesvdaStridedBatched_bufferSize cusolverDnCgesvdj cusolverDnCgesvdjBatched
        cusolverDnCgesvdjBatched_bufferSize cusolverDnCgesvdj_bufferSize cusolverDnCheevdx cusolverDnCheevdx_bufferSize
        cusolverDnCheevj cusolverDnCheevjBatched cusolverDnCheevjBatched_bufferSize cusolverDnCheevj_bufferSize
        cusolverDnChegvd cusolverDnChegvd_bufferSize cusolverDnChegvdx cusolverDnChegvdx_bufferSize cusolverDnChegvj
        cusolverDnChegvj_bufferSize cusolverDnChetrd cusolverDnChetrd_bufferSize cusolverDnClaswp cusolverDnClauum
        cusolverDnClauum_bufferSize cusolverDnCpotrfBatched cusolverDnCpotri cusolverDnCpotri_bufferSize
        cusolverDnCpotrsBatched cusolverDnCreateGesvdjInfo cusolverDnCreateSyevjInfo cusolverDnCsytrf
        cusolverDnCsytrf_bufferSize cusolverDnCsytri cusolverDnCsytri_bufferSize cusolverDnCungbr
        cusolverDnCungbr_bufferSize cusolverDnCungtr cusolverDnCungtr_bufferSize cusolverDnCunmtr
        cusolverDnCunmtr_bufferSize cusolverDnDBgels cusolverDnDBgels_bufferSize cusolverDnDBgesv
        cusolverDnDBgesv_bufferSize cusolverDnDDgels cusolverDnDDgels_bufferSize cusolverDnDDgesv
        cusolverDnDDgesv_bufferSize cusolverDnDHgels cusolverDnDHgels_bufferSize cusolverDnDHgesv
        cusolverDnDHgesv_bufferSize cusolverDnDSgels cusolverDnDSgels_bufferSize cusolverDnDSgesv
        cusolverDnDSgesv_bufferSize cusolverDnDXgels cusolverDnDXgels_bufferSize cusolverDnDXgesv
        cusolverDnDXgesv_bufferSize cusolverDnDestroyGesvdjInfo cusolverDnDestroySyevjInfo cusolverDnDgebrd
        cusolverDnDgebrd_bufferSize cusolverDnDgesvd cusolverDnDgesvd_bufferSize cusolverDnDgesvdaStridedBatched
        cusolverDnDgesvdaStridedBatched_bufferSize cusolverDnDgesvdj cusolverDnDgesvdjBatched
        cusolverDnDgesvdjBatched_bufferSize cusolverDnDgesvdj_bufferSize cusolverDnDlaswp cusolverDnDlauum
        cusolverDnDlauum_bufferSize cusolverDnDorgbr cusolverDnDorgbr_bufferSize cusolverDnDorgtr
        cusolverDnDorgtr_bufferSize cusolverDnDormtr cusolverDnDormtr_bufferSize cusolverDnDpotrfBatched
        cusolverDnDpotri cusolverDnDpotri_bufferSize cusolverDnDpotrsBatched cusolverDnDsyevdx
        cusolverDnDsyevdx_bufferSize cusolverDnDsyevj cusolverDnDsyevjBatched cusolverDnDsyevjBatched_bufferSize
        cusolverDnDsyevj_bufferSize cusolverDnDsygvd cusolverDnDsygvd_bufferSize cusolverDnDsygvdx
        cusolverDnDsygvdx_bufferSize cusolverDnDsygvj cusolverDnDsygvj_bufferSize cusolverDnDsytrd
        cusolverDnDsytrd_bufferSize cusolverDnDsytrf cusolverDnDsytrf_bufferSize cusolverDnDsytri
        cusolverDnDsytri_bufferSize cusolverDnGeqrf cusolverDnGeqrf_bufferSize cusolverDnGesvd
        cusolverDnGesvd_bufferSize cusolverDnGetEmulationSpecialValuesSupport cusolverDnGetEmulationStrategy
        cusolverDnGetFixedPointEmulationMantissaBitOffset cusolverDnGetFixedPointEmulationMantissaControl
        cusolverDnGetFixedPointEmulationMaxMantissaBitCount cusolverDnGetMathMode cusolverDnGetrf
        cusolverDnGetrf_bufferSize cusolverDnGetrs cusolverDnIRSInfosCreate cusolverDnIRSInfosDestroy
        cusolverDnIRSInfosGetMaxIters cusolverDnIRSInfosGetNiters cusolverDnIRSInfosGetOuterNiters
        cusolverDnIRSInfosGetResidualHistory cusolverDnIRSInfosRequestResidual cusolverDnIRSParamsCreate
        cusolverDnIRSParamsDestroy cusolverDnIRSParamsDisableFallback cusolverDnIRSParamsEnableFallback
        cusolverDnIRSParamsGetMaxIters cusolverDnIRSParamsSetMaxIters cusolverDnIRSParamsSetMaxItersInner
        cusolverDnIRSParamsSetRefinementSolver cusolverDnIRSParamsSetSolverLowestPrecision
        cusolverDnIRSParamsSetSolverMainPrecision cusolverDnIRSParamsSetSolverPrecisions cusolverDnIRSParamsSetTol
        cusolverDnIRSParamsSetTolInner cusolverDnIRSXgels cusolverDnIRSXgels_bufferSize cusolverDnIRSXgesv
        cusolverDnIRSXgesv_bufferSize cusolverDnPotrf cusolverDnPotrf_bufferSize cusolverDnPotrs cusolverDnSBgels
        cusolverDnSBgels_bufferSize cusolverDnSBgesv cusolverDnSBgesv_bufferSize cusolverDnSHgels
        cusolverDnSHgels_bufferSize cusolverDnSHgesv cusolverDnSHgesv_bufferSize cusolverDnSSgels
        cusolverDnSSgels_bufferSize cusolverDnSSgesv cusolverDnSSgesv_bufferSize cusolverDnSXgels
        cusolverDnSXgels_bufferSize cusolverDnSXgesv cusolverDnSXgesv_bufferSize
        cusolverDnSetEmulationSpecialValuesSupport cusolverDnSetEmulationStrategy
        cusolverDnSetFixedPointEmulationMantissaBitOffset cusolverDnSetFixedPointEmulationMantissaControl
        cusolverDnSetFixedPointEmulationMaxMantissaBitCount cusolverDnSetMathMode cusolverDnSgebrd
        cusolverDnSgebrd_bufferSize cusolverDnSgesvd cusolverDnSgesvd_bufferSize cusolverDnSgesvdaStridedBatched
        cusolverDnSgesvdaStridedBatched_bufferSize cusolverDnSgesvdj cusolverDnSgesvdjBatched
        cusolverDnSgesvdjBatched_bufferSize cusolverDnSgesvdj_bufferSize cusolverDnSlaswp cusolverDnSlauum
        cusolverDnSlauum_bufferSize cusolverDnSorgbr cusolverDnSorgbr_bufferSize cusolverDnSorgtr
        cusolverDnSorgtr_bufferSize cusolverDnSormtr cusolverDnSormtr_bufferSize cusolverDnSpotrfBatched
        cusolverDnSpotri cusolverDnSpotri_bufferSize cusolverDnSpotrsBatched cusolverDnSsyevdx
        cusolverDnSsyevdx_bufferSize cusolverDnSsyevj cusolverDnSsyevjBatched cusolverDnSsyevjBatched_bufferSize
        cusolverDnSsyevj_bufferSize cusolverDnSsygvd cusolverDnSsygvd_bufferSize cusolverDnSsygvdx
        cusolverDnSsygvdx_bufferSize cusolverDnSsygvj cusolverDnSsygvj_bufferSize cusolverDnSsytrd
        cusolverDnSsytrd_bufferSize cusolverDnSsytrf cusolverDnSsytrf_bufferSize cusolverDnSsytri
        cusolverDnSsytri_bufferSize cusolverDnSyevd cusolverDnSyevd_bufferSize cusolverDnSyevdx
        cusolverDnSyevdx_bufferSize cusolverDnXgeev cusolverDnXgeev_bufferSize cusolverDnXgesvd
        cusolverDnXgesvd_bufferSize cusolverDnXgesvdjGetResidual cusolverDnXgesvdjGetSweeps
        cusolverDnXgesvdjSetMaxSweeps cusolverDnXgesvdjSetSortEig cusolverDnXgesvdjSetTolerance cusolverDnXgesvdp
        cusolverDnXgesvdp_bufferSize cusolverDnXgesvdr cusolverDnXgesvdr_bufferSize cusolverDnXhetrf
        cusolverDnXhetrf_bufferSize cusolverDnXhetrs cusolverDnXhetrs_bufferSize cusolverDnXlarft
        cusolverDnXlarft_bufferSize cusolverDnXpolar cusolverDnXpolar_bufferSize cusolverDnXstedc
        cusolverDnXstedc_bufferSize cusolverDnXsyevBatched cusolverDnXsyevBatched_bufferSize cusolverDnXsyevdx
        cusolverDnXsyevdx_bufferSize cusolverDnXsyevjGetResidual cusolverDnXsyevjGetSweeps cusolverDnXsyevjSetMaxSweeps
        cusolverDnXsyevjSetSortEig cusolverDnXsyevjSetTolerance cusolverDnXsygvd cusolverDnXsygvd_bufferSize
        cusolverDnXsygvdx cusolverDnXsygvdx_bufferSize cusolverDnXsytrf cusolverDnXsytrf_bufferSize cusolverDnXsytrs
        cusolverDnXsytrs_bufferSize cusolverDnXtrtri cusolverDnXtrtri_bufferSize cusolverDnZCgels
        cusolverDnZCgels_bufferSize cusolverDnZCgesv cusolverDnZCgesv_bufferSize cusolverDnZEgels
        cusolverDnZEgels_bufferSize cusolverDnZEgesv cusolverDnZEgesv_bufferSize cusolverDnZKgels
        cusolverDnZKgels_bufferSize cusolverDnZKgesv cusolverDnZKgesv_bufferSize cusolverDnZYgels
        cusolverDnZYgels_bufferSize cusolverDnZYgesv cusolverDnZYgesv_bufferSize cusolverDnZZgels
        cusolverDnZZgels_bufferSize cusolverDnZZgesv cusolverDnZZgesv_bufferSize cusolverDnZgebrd
        cusolverDnZgebrd_bufferSize cusolverDnZgesvd cusolverDnZgesvd_bufferSize cusolverDnZgesvdaStridedBatched
        cusolverDnZgesvdaStridedBatched_bufferSize cusolverDnZgesvdj cusolverDnZgesvdjBatched
        cusolverDnZgesvdjBatched_bufferSize cusolverDnZgesvdj_bufferSize cusolverDnZheevdx cusolverDnZheevdx_bufferSize
        cusolverDnZheevj cusolverDnZheevjBatched cusolverDnZheevjBatched_bufferSize cusolverDnZheevj_bufferSize
        cusolverDnZhegvd cusolverDnZhegvd_bufferSize cusolverDnZhegvdx cusolverDnZhegvdx_bufferSize cusolverDnZhegvj
        cusolverDnZhegvj_bufferSize cusolverDnZhetrd cusolverDnZhetrd_bufferSize cusolverDnZlaswp cusolverDnZlauum
        cusolverDnZlauum_bufferSize cusolverDnZpotrfBatched cusolverDnZpotri cusolverDnZpotri_bufferSize
        cusolverDnZpotrsBatched cusolverDnZsytrf cusolverDnZsytrf_bufferSize cusolverDnZsytri
        cusolverDnZsytri_bufferSize cusolverDnZungbr cusolverDnZungbr_bufferSize cusolverDnZungtr
        cusolverDnZungtr_bufferSize cusolverDnZunmtr cusolverDnZunmtr_bufferSize cusolverRfAccessBundledFactorsDevice
        cusolverRfAnalyze cusolverRfBatchAnalyze cusolverRfBatchRefactor cusolverRfBatchResetValues
        cusolverRfBatchSetupHost cusolverRfBatchSolve cusolverRfBatchZeroPivot cusolverRfCreate cusolverRfDestroy
        cusolverRfExtractBundledFactorsHost cusolverRfExtractSplitFactorsHost cusolverRfGetAlgs
        cusolverRfGetMatrixFormat cusolverRfGetNumericBoostReport cusolverRfGetNumericProperties
        cusolverRfGetResetValuesFastMode cusolverRfRefactor cusolverRfResetValues cusolverRfSetAlgs
        cusolverRfSetMatrixFormat cusolverRfSetNumericProperties cusolverRfSetResetValuesFastMode cusolverRfSetupDevice
        cusolverRfSetupHost cusolverRfSolve cusolverSpCcsreigsHost cusolverSpCcsreigvsi cusolverSpCcsreigvsiHost
        cusolverSpCcsrlsqvqrHost cusolverSpCcsrlsvchol cusolverSpCcsrlsvcholHost cusolverSpCcsrlsvluHost
        cusolverSpCcsrlsvqr cusolverSpCcsrlsvqrHost cusolverSpCcsrqrBufferInfoBatched cusolverSpCcsrqrsvBatched
        cusolverSpCcsrzfdHost cusolverSpCreate cusolverSpCreateCsrqrInfo cusolverSpDcsreigsHost cusolverSpDcsreigvsi
        cusolverSpDcsreigvsiHost cusolverSpDcsrlsqvqrHost cusolverSpDcsrlsvchol cusolverSpDcsrlsvcholHost
        cusolverSpDcsrlsvluHost cusolverSpDcsrlsvqr cusolverSpDcsrlsvqrHost cusolverSpDcsrqrBufferInfoBatched
        cusolverSpDcsrqrsvBatched cusolverSpDcsrzfdHost cusolverSpDestroy cusolverSpDestroyCsrqrInfo cusolverSpGetStream
        cusolverSpScsreigsHost cusolverSpScsreigvsi cusolverSpScsreigvsiHost cusolverSpScsrlsqvqrHost
        cusolverSpScsrlsvchol cusolverSpScsrlsvcholHost cusolverSpScsrlsvluHost cusolverSpScsrlsvqr
        cusolverSpScsrlsvqrHost cusolverSpScsrqrBufferInfoBatched cusolverSpScsrqrsvBatched cusolverSpScsrzfdHost
        cusolverSpSetStream cusolverSpXcsrissymHost cusolverSpXcsrmetisndHost cusolverSpXcsrpermHost
        cusolverSpXcsrperm_bufferSizeHost cusolverSpXcsrqrAnalysisBatched cusolverSpXcsrsymamdHost
        cusolverSpXcsrsymmdqHost cusolverSpXcsrsymrcmHost cusolverSpZcsreigsHost cusolverSpZcsreigvsi
        cusolverSpZcsreigvsiHost cusolverSpZcsrlsqvqrHost cusolverSpZcsrlsvchol cusolverSpZcsrlsvcholHost
        cusolverSpZcsrlsvluHost cusolverSpZcsrlsvqr cusolverSpZcsrlsvqrHost cusolverSpZcsrqrBufferInfoBatched
        cusolverSpZcsrqrsvBatched cusolverSpZcsrzfdHost
    ]
}
