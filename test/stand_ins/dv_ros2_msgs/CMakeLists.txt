cmake_minimum_required(VERSION 3.16)
project(dv_ros2_msgs)
include(../messages.cmake)
