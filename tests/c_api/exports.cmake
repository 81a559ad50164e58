# Run as a script: the C functions that LIBRARY exports must be exactly those that HEADER declares.
file(READ ${HEADER} header)
string(REGEX MATCHALL "clinfer_[a-z0-9_]+\\(" declared "${header}")
list(TRANSFORM declared REPLACE "\\(" "")
list(SORT declared)

execute_process(COMMAND ${NM} --dynamic --defined-only ${LIBRARY} OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL " T [a-zA-Z][^\n]*" exported "${symbols}")
list(TRANSFORM exported REPLACE " T " "")
list(SORT exported)

if(NOT declared OR NOT declared STREQUAL exported)
  message(FATAL_ERROR "The header declares\n${declared}\nbut the library exports\n${exported}")
endif()
if(symbols MATCHES "[^\n]*7clinfer5c_api[^\n]*")
  message(FATAL_ERROR "The library exports ${CMAKE_MATCH_0}")
endif()
