# docker build -t e3dpsm_ros .                           (add --build-arg RUNTIME=gpu for CUDA)
# docker run --rm -it --network host --ipc host e3dpsm_ros
ARG ROS_DISTRO=jazzy
FROM ros:${ROS_DISTRO}-ros-base
ARG RUNTIME=cpu
SHELL ["/bin/bash", "-c"]
WORKDIR /ws

COPY package.xml e3dpsm_ros.repos src/e3dpsm_ros/
RUN vcs import src < src/e3dpsm_ros/e3dpsm_ros.repos \
 && source /opt/ros/$ROS_DISTRO/setup.bash \
 && apt-get update \
 && apt-get install -y --no-install-recommends python3-venv \
 && rosdep update --rosdistro $ROS_DISTRO \
 && rosdep install -y --from-paths src --ignore-src \
 && rm -rf /var/lib/apt/lists/*

# pip brings the libraries. The package itself is colcon's, which alone has the message.
COPY . src/e3dpsm_ros
ENV PATH=/opt/venv/bin:$PATH
RUN /usr/bin/python3 -m venv --system-site-packages /opt/venv \
 && pip install --no-cache-dir "numpy<2; python_version<'3.13'" "./src/e3dpsm_ros[$RUNTIME]" \
 && pip uninstall -y e3dpsm_ros \
 && source /opt/ros/$ROS_DISTRO/setup.bash \
 && python3 -m colcon build --cmake-args -DBUILD_TESTING=OFF \
 && rm -rf build log

ENTRYPOINT ["/bin/bash", "-c", "source /ws/install/setup.bash && exec \"$@\"", "--"]
CMD ["ros2", "launch", "e3dpsm_ros", "live.launch.py"]
