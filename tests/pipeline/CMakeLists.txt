add_executable(pipeline_worker worker.cpp)
target_link_libraries(pipeline_worker PRIVATE holler::client)
holler_python_test(pipeline EXTENDED kills)
