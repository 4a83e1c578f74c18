/* Like every LLVM before 16, it has the C interface but no LLVMGetVersion. */
void *LLVMContextCreate(void) { return 0; }
