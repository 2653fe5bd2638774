-- Whether a month leaves out weak Wi-Fi, hotspots and roaming, and holds no other provider's resolver against an ISP.
-- One that is not stays as it was published, and the results site says so.
ALTER TABLE publications ADD is_fair boolean NOT NULL DEFAULT false;
