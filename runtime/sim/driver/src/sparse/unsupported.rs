//! The routines of cuSPARSE that the simulator refuses.
//!
//! They exist so that a program which links or looks them up gets an error that names them.

use crate::ffi::refused;

refused! {
    "this routine is not simulated" => [
        cusparseAxpby cusparseBlockedEllGet cusparseBsrSetStridedBatch cusparseCaxpyi cusparseCbsr2csr cusparseCbsric02
        cusparseCbsric02_analysis cusparseCbsric02_bufferSize cusparseCbsrilu02 cusparseCbsrilu02_analysis
        cusparseCbsrilu02_bufferSize cusparseCbsrilu02_numericBoost cusparseCbsrmm cusparseCbsrmv
        cusparseCbsrsm2_analysis cusparseCbsrsm2_bufferSize cusparseCbsrsm2_solve cusparseCbsrsv2_analysis
        cusparseCbsrsv2_bufferSize cusparseCbsrsv2_solve cusparseCbsrxmv cusparseCcsc2dense cusparseCcsr2bsr
        cusparseCcsr2csr_compress cusparseCcsr2csru cusparseCcsr2dense cusparseCcsr2gebsr cusparseCcsr2gebsr_bufferSize
        cusparseCcsrcolor cusparseCcsrgeam2 cusparseCcsrgeam2_bufferSizeExt cusparseCcsrgemm2
        cusparseCcsrgemm2_bufferSizeExt cusparseCcsric02 cusparseCcsric02_analysis cusparseCcsric02_bufferSize
        cusparseCcsrilu02 cusparseCcsrilu02_analysis cusparseCcsrilu02_bufferSize cusparseCcsrilu02_numericBoost
        cusparseCcsrsm2_analysis cusparseCcsrsm2_bufferSizeExt cusparseCcsrsm2_solve cusparseCcsrsv2_analysis
        cusparseCcsrsv2_bufferSize cusparseCcsrsv2_bufferSizeExt cusparseCcsrsv2_solve cusparseCcsru2csr
        cusparseCcsru2csr_bufferSizeExt cusparseCdense2csc cusparseCdense2csr cusparseCgebsr2csr cusparseCgebsr2gebsc
        cusparseCgebsr2gebsc_bufferSize cusparseCgebsr2gebsr cusparseCgebsr2gebsr_bufferSize cusparseCgemmi
        cusparseCgemvi cusparseCgemvi_bufferSize cusparseCgpsvInterleavedBatch
        cusparseCgpsvInterleavedBatch_bufferSizeExt cusparseCgthr cusparseCgthrz cusparseCgtsv2
        cusparseCgtsv2StridedBatch cusparseCgtsv2StridedBatch_bufferSizeExt cusparseCgtsv2_bufferSizeExt
        cusparseCgtsv2_nopivot cusparseCgtsv2_nopivot_bufferSizeExt cusparseCgtsvInterleavedBatch
        cusparseCgtsvInterleavedBatch_bufferSizeExt cusparseCnnz cusparseCnnz_compress cusparseConstBlockedEllGet
        cusparseConstSpVecGet cusparseConstSpVecGetValues cusparseConstrainedGeMM cusparseConstrainedGeMM_bufferSize
        cusparseCooAoSGet cusparseCooSetStridedBatch cusparseCopyMatDescr cusparseCreateBlockedEll cusparseCreateBsr
        cusparseCreateBsric02Info cusparseCreateBsrilu02Info cusparseCreateBsrsm2Info cusparseCreateBsrsv2Info
        cusparseCreateColorInfo cusparseCreateConstBlockedEll cusparseCreateConstBsr cusparseCreateConstSlicedEll
        cusparseCreateConstSpVec cusparseCreateCooAoS cusparseCreateCsrgemm2Info cusparseCreateCsric02Info
        cusparseCreateCsrilu02Info cusparseCreateCsrsm2Info cusparseCreateCsrsv2Info cusparseCreateCsru2csrInfo
        cusparseCreateIdentityPermutation cusparseCreateMatDescr cusparseCreatePruneInfo cusparseCreateSlicedEll
        cusparseCreateSpVec cusparseCsctr cusparseCsr2cscEx2 cusparseCsr2cscEx2_bufferSize cusparseCsrSetStridedBatch
        cusparseCsrmvEx cusparseCsrmvEx_bufferSize cusparseDaxpyi cusparseDbsr2csr cusparseDbsric02
        cusparseDbsric02_analysis cusparseDbsric02_bufferSize cusparseDbsrilu02 cusparseDbsrilu02_analysis
        cusparseDbsrilu02_bufferSize cusparseDbsrilu02_numericBoost cusparseDbsrmm cusparseDbsrmv
        cusparseDbsrsm2_analysis cusparseDbsrsm2_bufferSize cusparseDbsrsm2_solve cusparseDbsrsv2_analysis
        cusparseDbsrsv2_bufferSize cusparseDbsrsv2_solve cusparseDbsrxmv cusparseDcsc2dense cusparseDcsr2bsr
        cusparseDcsr2csr_compress cusparseDcsr2csru cusparseDcsr2dense cusparseDcsr2gebsr cusparseDcsr2gebsr_bufferSize
        cusparseDcsrcolor cusparseDcsrgeam2 cusparseDcsrgeam2_bufferSizeExt cusparseDcsrgemm2
        cusparseDcsrgemm2_bufferSizeExt cusparseDcsric02 cusparseDcsric02_analysis cusparseDcsric02_bufferSize
        cusparseDcsrilu02 cusparseDcsrilu02_analysis cusparseDcsrilu02_bufferSize cusparseDcsrilu02_numericBoost
        cusparseDcsrsm2_analysis cusparseDcsrsm2_bufferSizeExt cusparseDcsrsm2_solve cusparseDcsrsv2_analysis
        cusparseDcsrsv2_bufferSize cusparseDcsrsv2_bufferSizeExt cusparseDcsrsv2_solve cusparseDcsru2csr
        cusparseDcsru2csr_bufferSizeExt cusparseDdense2csc cusparseDdense2csr cusparseDenseToSparse_analysis
        cusparseDenseToSparse_bufferSize cusparseDenseToSparse_convert cusparseDestroyBsric02Info
        cusparseDestroyBsrilu02Info cusparseDestroyBsrsm2Info cusparseDestroyBsrsv2Info cusparseDestroyColorInfo
        cusparseDestroyCsrgemm2Info cusparseDestroyCsric02Info cusparseDestroyCsrilu02Info cusparseDestroyCsrsm2Info
        cusparseDestroyCsrsv2Info cusparseDestroyCsru2csrInfo cusparseDestroyMatDescr cusparseDestroyPruneInfo
        cusparseDestroySpVec cusparseDgebsr2csr cusparseDgebsr2gebsc cusparseDgebsr2gebsc_bufferSize
        cusparseDgebsr2gebsr cusparseDgebsr2gebsr_bufferSize cusparseDgemmi cusparseDgemvi cusparseDgemvi_bufferSize
        cusparseDgpsvInterleavedBatch cusparseDgpsvInterleavedBatch_bufferSizeExt cusparseDgthr cusparseDgthrz
        cusparseDgtsv2 cusparseDgtsv2StridedBatch cusparseDgtsv2StridedBatch_bufferSizeExt cusparseDgtsv2_bufferSizeExt
        cusparseDgtsv2_nopivot cusparseDgtsv2_nopivot_bufferSizeExt cusparseDgtsvInterleavedBatch
        cusparseDgtsvInterleavedBatch_bufferSizeExt cusparseDnnz cusparseDnnz_compress cusparseDpruneCsr2csr
        cusparseDpruneCsr2csrByPercentage cusparseDpruneCsr2csrByPercentage_bufferSizeExt cusparseDpruneCsr2csrNnz
        cusparseDpruneCsr2csrNnzByPercentage cusparseDpruneCsr2csr_bufferSizeExt cusparseDpruneDense2csr
        cusparseDpruneDense2csrByPercentage cusparseDpruneDense2csrByPercentage_bufferSizeExt cusparseDpruneDense2csrNnz
        cusparseDpruneDense2csrNnzByPercentage cusparseDpruneDense2csr_bufferSizeExt cusparseDroti cusparseDsctr
        cusparseGather cusparseGetColorAlgs cusparseGetMatDiagType cusparseGetMatFillMode cusparseGetMatIndexBase
        cusparseGetMatType cusparseLoggerForceDisable cusparseLoggerOpenFile cusparseLoggerSetCallback
        cusparseLoggerSetFile cusparseLoggerSetLevel cusparseLoggerSetMask cusparseRot cusparseSDDMM
        cusparseSDDMM_bufferSize cusparseSDDMM_preprocess cusparseSaxpyi cusparseSbsr2csr cusparseSbsric02
        cusparseSbsric02_analysis cusparseSbsric02_bufferSize cusparseSbsrilu02 cusparseSbsrilu02_analysis
        cusparseSbsrilu02_bufferSize cusparseSbsrilu02_numericBoost cusparseSbsrmm cusparseSbsrmv
        cusparseSbsrsm2_analysis cusparseSbsrsm2_bufferSize cusparseSbsrsm2_solve cusparseSbsrsv2_analysis
        cusparseSbsrsv2_bufferSize cusparseSbsrsv2_solve cusparseSbsrxmv cusparseScatter cusparseScsc2dense
        cusparseScsr2bsr cusparseScsr2csr_compress cusparseScsr2csru cusparseScsr2dense cusparseScsr2gebsr
        cusparseScsr2gebsr_bufferSize cusparseScsrcolor cusparseScsrgeam2 cusparseScsrgeam2_bufferSizeExt
        cusparseScsrgemm2 cusparseScsrgemm2_bufferSizeExt cusparseScsric02 cusparseScsric02_analysis
        cusparseScsric02_bufferSize cusparseScsrilu02 cusparseScsrilu02_analysis cusparseScsrilu02_bufferSize
        cusparseScsrilu02_numericBoost cusparseScsrsm2_analysis cusparseScsrsm2_bufferSizeExt cusparseScsrsm2_solve
        cusparseScsrsv2_analysis cusparseScsrsv2_bufferSize cusparseScsrsv2_bufferSizeExt cusparseScsrsv2_solve
        cusparseScsru2csr cusparseScsru2csr_bufferSizeExt cusparseSdense2csc cusparseSdense2csr cusparseSetColorAlgs
        cusparseSetMatDiagType cusparseSetMatFillMode cusparseSetMatIndexBase cusparseSetMatType cusparseSgebsr2csr
        cusparseSgebsr2gebsc cusparseSgebsr2gebsc_bufferSize cusparseSgebsr2gebsr cusparseSgebsr2gebsr_bufferSize
        cusparseSgemmi cusparseSgemvi cusparseSgemvi_bufferSize cusparseSgpsvInterleavedBatch
        cusparseSgpsvInterleavedBatch_bufferSizeExt cusparseSgthr cusparseSgthrz cusparseSgtsv2
        cusparseSgtsv2StridedBatch cusparseSgtsv2StridedBatch_bufferSizeExt cusparseSgtsv2_bufferSizeExt
        cusparseSgtsv2_nopivot cusparseSgtsv2_nopivot_bufferSizeExt cusparseSgtsvInterleavedBatch
        cusparseSgtsvInterleavedBatch_bufferSizeExt cusparseSnnz cusparseSnnz_compress cusparseSpGEAM
        cusparseSpGEAM_bufferSize cusparseSpGEAM_createDescr cusparseSpGEAM_destroyDescr cusparseSpGEAM_nnz
        cusparseSpGEMM_compute cusparseSpGEMM_copy cusparseSpGEMM_createDescr cusparseSpGEMM_destroyDescr
        cusparseSpGEMM_estimateMemory cusparseSpGEMM_getNumProducts cusparseSpGEMM_workEstimation
        cusparseSpGEMMreuse_compute cusparseSpGEMMreuse_copy cusparseSpGEMMreuse_nnz cusparseSpGEMMreuse_workEstimation
        cusparseSpMMOp cusparseSpMMOp_createPlan cusparseSpMMOp_destroyPlan cusparseSpMatGetAttribute
        cusparseSpMatSetAttribute cusparseSpMatSetStridedBatch cusparseSpSM_analysis cusparseSpSM_bufferSize
        cusparseSpSM_createDescr cusparseSpSM_destroyDescr cusparseSpSM_solve cusparseSpSM_updateMatrix
        cusparseSpSV_analysis cusparseSpSV_bufferSize cusparseSpSV_createDescr cusparseSpSV_destroyDescr
        cusparseSpSV_solve cusparseSpSV_updateMatrix cusparseSpVV cusparseSpVV_bufferSize cusparseSpVecGet
        cusparseSpVecGetIndexBase cusparseSpVecGetValues cusparseSpVecSetValues cusparseSparseToDense
        cusparseSparseToDense_bufferSize cusparseSpruneCsr2csr cusparseSpruneCsr2csrByPercentage
        cusparseSpruneCsr2csrByPercentage_bufferSizeExt cusparseSpruneCsr2csrNnz cusparseSpruneCsr2csrNnzByPercentage
        cusparseSpruneCsr2csr_bufferSizeExt cusparseSpruneDense2csr cusparseSpruneDense2csrByPercentage
        cusparseSpruneDense2csrByPercentage_bufferSizeExt cusparseSpruneDense2csrNnz
        cusparseSpruneDense2csrNnzByPercentage cusparseSpruneDense2csr_bufferSizeExt cusparseSroti cusparseSsctr
        cusparseXbsric02_zeroPivot cusparseXbsrilu02_zeroPivot cusparseXbsrsm2_zeroPivot cusparseXbsrsv2_zeroPivot
        cusparseXcoo2csr cusparseXcoosortByColumn cusparseXcoosortByRow cusparseXcoosort_bufferSizeExt cusparseXcscsort
        cusparseXcscsort_bufferSizeExt cusparseXcsr2bsrNnz cusparseXcsr2coo cusparseXcsr2gebsrNnz cusparseXcsrgeam2Nnz
        cusparseXcsrgemm2Nnz cusparseXcsric02_zeroPivot cusparseXcsrilu02_zeroPivot cusparseXcsrsm2_zeroPivot
        cusparseXcsrsort cusparseXcsrsort_bufferSizeExt cusparseXcsrsv2_zeroPivot cusparseXgebsr2gebsrNnz cusparseZaxpyi
        cusparseZbsr2csr cusparseZbsric02 cusparseZbsric02_analysis cusparseZbsric02_bufferSize cusparseZbsrilu02
        cusparseZbsrilu02_analysis cusparseZbsrilu02_bufferSize cusparseZbsrilu02_numericBoost cusparseZbsrmm
        cusparseZbsrmv cusparseZbsrsm2_analysis cusparseZbsrsm2_bufferSize cusparseZbsrsm2_solve
        cusparseZbsrsv2_analysis cusparseZbsrsv2_bufferSize cusparseZbsrsv2_solve cusparseZbsrxmv cusparseZcsc2dense
        cusparseZcsr2bsr cusparseZcsr2csr_compress cusparseZcsr2csru cusparseZcsr2dense cusparseZcsr2gebsr
        cusparseZcsr2gebsr_bufferSize cusparseZcsrcolor cusparseZcsrgeam2 cusparseZcsrgeam2_bufferSizeExt
        cusparseZcsrgemm2 cusparseZcsrgemm2_bufferSizeExt cusparseZcsric02 cusparseZcsric02_analysis
        cusparseZcsric02_bufferSize cusparseZcsrilu02 cusparseZcsrilu02_analysis cusparseZcsrilu02_bufferSize
        cusparseZcsrilu02_numericBoost cusparseZcsrsm2_analysis cusparseZcsrsm2_bufferSizeExt cusparseZcsrsm2_solve
        cusparseZcsrsv2_analysis cusparseZcsrsv2_bufferSize cusparseZcsrsv2_bufferSizeExt cusparseZcsrsv2_solve
        cusparseZcsru2csr cusparseZcsru2csr_bufferSizeExt cusparseZdense2csc cusparseZdense2csr cusparseZgebsr2csr
        cusparseZgebsr2gebsc cusparseZgebsr2gebsc_bufferSize cusparseZgebsr2gebsr cusparseZgebsr2gebsr_bufferSize
        cusparseZgemmi cusparseZgemvi cusparseZgemvi_bufferSize cusparseZgpsvInterleavedBatch
        cusparseZgpsvInterleavedBatch_bufferSizeExt cusparseZgthr cusparseZgthrz cusparseZgtsv2
        cusparseZgtsv2StridedBatch cusparseZgtsv2StridedBatch_bufferSizeExt cusparseZgtsv2_bufferSizeExt
        cusparseZgtsv2_nopivot cusparseZgtsv2_nopivot_bufferSizeExt cusparseZgtsvInterleavedBatch
        cusparseZgtsvInterleavedBatch_bufferSizeExt cusparseZnnz cusparseZnnz_compress cusparseZsctr
    ]
}
