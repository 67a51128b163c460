#include "candor/csv.h"

#include "fuzz.h"

namespace candor::fuzz {

std::vector<std::string> seeds() {
  return {"x,kind,y\n1.5,a,1\nNA,\"b \"\"c\"\"\n\",2\n-2e3,,3\n",
          "\xEF\xBB\xBFTitle\r\n\r\nX;Kind;Y\r\n1.234,5;10;1\r\n+0,5;9;2\r\n",
          "x\tkind\ty\t\n1 234\t5\" nail\t0\t\n"};
}

void parse(const Trial& input) {
  load_csv(input.path, {.labels = {"y"},
                        .categorical = {"kind"},
                        .label_dtype = DType::int32,
                        .missing = MissingValues::fill});
}

}  // namespace candor::fuzz
