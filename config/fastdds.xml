<?xml version="1.0" encoding="UTF-8"?>
<!-- For the process that PUBLISHES events: FASTRTPS_DEFAULT_PROFILES_FILE=<this file>.
     Fast DDS sends through 0.5 MB of shared memory, and overwrites what has not yet been read.
     At 10 million events a second that is 3 ms of EventArray; this makes it 100 ms. -->
<dds xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <profiles>
    <transport_descriptors>
      <transport_descriptor>
        <transport_id>roomy_shared_memory</transport_id>
        <type>SHM</type>
        <segment_size>16777216</segment_size>
      </transport_descriptor>
    </transport_descriptors>
    <participant profile_name="events" is_default_profile="true">
      <rtps>
        <userTransports>
          <transport_id>roomy_shared_memory</transport_id>
        </userTransports>
      </rtps>
    </participant>
  </profiles>
</dds>
