/* Linked into C++ programs. An exception that leaves main then ends the program as it does
 * natively, with its type and its what(). */
#include <exception>

extern "C" int __main_void();

extern "C" int __wasq_main_or_terminate() {
    try {
        return __main_void();
    } catch (...) {
        std::terminate();
    }
}
