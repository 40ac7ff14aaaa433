<?xml version="1.0"?>
<service-group>
  <name replace-wildcards="yes">%h</name>
  <service><type>_dermacube._tcp</type><port>5740</port></service>
</service-group>
