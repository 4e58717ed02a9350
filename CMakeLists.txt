cmake_minimum_required(VERSION 3.16)
project(e3dpsm_ros)

option(INSTALL_PYTHON_MODULE "Turn off where an editable pip install provides the module" ON)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(std_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME} msg/Skeleton.msg DEPENDENCIES geometry_msgs std_msgs)

# rosidl exports NumPy's include folder, which CMake refuses if it lies in this one, as .venv does.
set(bindings ${PROJECT_NAME}__rosidl_generator_py)
get_target_property(includes ${bindings} INTERFACE_INCLUDE_DIRECTORIES)
if(includes)
  set_property(TARGET ${bindings} PROPERTY INTERFACE_INCLUDE_DIRECTORIES "$<BUILD_INTERFACE:${includes}>")
endif()

# rosidl has already called ament_python_install_package for this name, and owns the top
# __init__.py. The rest of the module, with its models and recordings, goes in beside it.
if(INSTALL_PYTHON_MODULE)
  ament_get_python_install_dir(python_dir)
  file(GLOB_RECURSE module_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_NAME}/*)
  list(FILTER module_files EXCLUDE REGEX "__pycache__|^${PROJECT_NAME}/__init__.py$")
  foreach(file IN LISTS module_files)
    get_filename_component(folder ${file} DIRECTORY)
    install(FILES ${file} DESTINATION ${python_dir}/${folder})
  endforeach()
endif()

file(GLOB executables CONFIGURE_DEPENDS scripts/ros/*)
install(PROGRAMS ${executables} DESTINATION lib/${PROJECT_NAME})
install(PROGRAMS scripts/ros/e3dpsm DESTINATION bin)
install(DIRECTORY config launch rviz DESTINATION share/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
