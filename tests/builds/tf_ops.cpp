// Custom ops for TensorFlow, on its C interface, whose headers compile in a moment.
#include "tensorflow/c/kernels.h"
#include "tensorflow/c/ops.h"

namespace {

void leave_shape(TF_ShapeInferenceContext* context, TF_Status* status) {
  TF_ShapeInferenceContextSetUnknownShape(context, status);
}

void pass_on(void*, TF_OpKernelContext* context) {
  TF_Status* status = TF_NewStatus();
  TF_Tensor* input = nullptr;
  TF_GetInput(context, 0, &input, status);
  TF_SetOutput(context, 0, input, status);
  TF_DeleteTensor(input);
  TF_DeleteStatus(status);
}

bool add(const char* name, bool stateful) {
  TF_Status* status = TF_NewStatus();
  TF_OpDefinitionBuilder* op = TF_NewOpDefinitionBuilder(name);
  TF_OpDefinitionBuilderAddInput(op, "image: float");
  TF_OpDefinitionBuilderAddOutput(op, "same: float");
  TF_OpDefinitionBuilderAddAttr(op, "kernel: int = 1");
  TF_OpDefinitionBuilderSetIsStateful(op, stateful);
  TF_OpDefinitionBuilderSetShapeInferenceFunction(op, leave_shape);
  TF_RegisterOpDefinition(op, status);
  TF_RegisterKernelBuilder(name, TF_NewKernelBuilder(name, "CPU", nullptr, pass_on, nullptr),
                           status);
  TF_DeleteStatus(status);
  return true;
}

const bool added = add("PassOn", false) && add("Remember", true);

}  // namespace
