cmake_minimum_required(VERSION 3.16)
project(flag_messages CXX)

find_package(gotensor 0.2 REQUIRED)

add_executable(main main.cpp)
target_compile_features(main PRIVATE cxx_std_17)
target_link_libraries(main PRIVATE gotensor::gotensor)
